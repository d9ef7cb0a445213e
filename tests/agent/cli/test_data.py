from typer.testing import CliRunner

from agent.cli import app


def test_a_file_is_previewed_without_a_trace_and_imported_with_the_options_that_it_needs(
    tmp_path, monkeypatch
):
    def run(*arguments):
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.toml").touch()
    (tmp_path / "till.csv").write_text("order_id,date,Code,quantity,unit_price\n1,03/04/2025,A,1,18.000\n")
    add = "imports", "add", "till.csv", "--map", "sku=Code", "--date-order", "dmy", "--decimal", ","
    assert "2025-04-03" in run(*add, "--shop", "typo", "--preview")
    assert "2025-04-03" in run(*add)
    assert "till.csv" in run("imports", "list")  # would ask which shop, had the preview made one
