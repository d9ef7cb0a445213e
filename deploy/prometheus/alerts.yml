# A standby daemon reports the same shops as the active one, so the rules aggregate by shop.
groups:
  - name: pricepilot-model
    rules:
      - alert: PricepilotDrift
        expr: max by (shop) (pricepilot_drifting) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.shop }} no longer behaves as its model expects"
          runbook: docs/runbooks.md#drift

      - alert: PricepilotForecastCoverage
        expr: >-
          (max by (shop) (pricepilot_forecast_coverage) < 0.8
          or max by (shop) (pricepilot_forecast_coverage) > 0.97)
          and on (shop) pricepilot_scored_days >= 14
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The 90% forecasts of {{ $labels.shop }} hold {{ $value | humanizePercentage }} of its sales"
          runbook: docs/runbooks.md#forecast-coverage

      # Each nudge is scored before the model learns from it. The 90% interval ends at 1.64.
      - alert: PricepilotElasticityCoverage
        expr: max by (shop) (abs(pricepilot_elasticity_score)) > 3
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Price nudges in {{ $labels.shop }} fall outside its elasticity intervals"
          runbook: docs/runbooks.md#elasticity-coverage

      - alert: PricepilotFitFailing
        expr: max by (shop) (pricepilot_fit_failing) == 1
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "Fits of {{ $labels.shop }} keep failing"
          runbook: docs/runbooks.md#fit-failing

  - name: pricepilot-data
    rules:
      # Follows each shop's stale_days.
      - alert: PricepilotStaleData
        expr: max by (shop) (pricepilot_paused{cause="stale data"}) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The newest sales of {{ $labels.shop }} are too old to price on"
          runbook: docs/runbooks.md#stale-data

      - alert: PricepilotSyncBehind
        expr: min by (shop) (pricepilot_sync_age_seconds) > 6 * 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.shop }} has not synced for over 6 hours"
          runbook: docs/runbooks.md#sync-behind

      - alert: PricepilotCycleFailing
        expr: max by (shop) (pricepilot_cycle_failing) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Cycles of {{ $labels.shop }} keep failing"
          runbook: docs/runbooks.md#cycle-failing

      - alert: PricepilotConsentExpiring
        expr: min by (shop) (pricepilot_consent_remaining_seconds) < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The marketplace consent of {{ $labels.shop }} ends within a week"
          runbook: docs/runbooks.md#consent-expiring

      - alert: PricepilotShopStopped
        expr: max by (shop, cause) (pricepilot_paused{cause=~"marketplace|order spike"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.shop }} has paused itself ({{ $labels.cause }})"
          runbook: docs/runbooks.md#shop-stopped

  - name: pricepilot-prices
    rules:
      - alert: PricepilotWritesFailing
        expr: max by (shop) (pricepilot_write_failing + pricepilot_writes_failed) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Prices are not reaching {{ $labels.shop }}"
          runbook: docs/runbooks.md#writes-failing

      - alert: PricepilotNudgeOverdue
        expr: max by (shop) (pricepilot_nudges_overdue) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Nudged prices in {{ $labels.shop }} are live past their block"
          runbook: docs/runbooks.md#nudge-overdue

      - alert: PricepilotPriceOutsideLimits
        expr: max by (shop) (pricepilot_prices_outside_limits) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Live prices in {{ $labels.shop }} are outside a limit"
          runbook: docs/runbooks.md#price-outside-limits

      - alert: PricepilotApprovalBacklog
        expr: max by (shop) (pricepilot_suggestions_age_seconds) > 3 * 86400
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Suggestions for {{ $labels.shop }} have waited over 3 days"
          runbook: docs/runbooks.md#approval-backlog

  - name: pricepilot-daemon
    rules:
      - alert: PricepilotDown
        expr: up{job="pricepilot"} == 0 or absent(up{job="pricepilot"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "pricepilot or its store does not answer"
          runbook: docs/runbooks.md#daemon-down

      # Three times the default cycle_minutes.
      - alert: PricepilotCyclesStopped
        expr: min by (shop) (pricepilot_cycle_age_seconds) > 3 * 3600
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "No cycle of {{ $labels.shop }} has ended for over 3 hours"
          runbook: docs/runbooks.md#cycles-stopped
