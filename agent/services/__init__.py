"""What operators can do, as plain functions that the CLI, the API and the pages all call.

Those that take an `Agent` run their own transaction and audit it under `actor`. Those that take a
`Connection` are parts for others to compose. Mistakes in a request raise `InputError`.
"""
