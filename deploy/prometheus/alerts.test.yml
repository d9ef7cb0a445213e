# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: "PricepilotDrift: one alert for a shop that two daemons report"
    interval: 1m
    input_series:
      - {series: 'pricepilot_drifting{shop="tea", instance="a"}', values: 0x9 1x200}
      - {series: 'pricepilot_drifting{shop="tea", instance="b"}', values: 0x9 1x200}
      - {series: 'pricepilot_drifting{shop="calm"}', values: 0x210}
    alert_rule_test:
      - {alertname: PricepilotDrift, eval_time: 9m, exp_alerts: []}
      - alertname: PricepilotDrift
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, shop: tea}
            exp_annotations:
              summary: tea no longer behaves as its model expects
              runbook: docs/runbooks.md#drift

  - name: "PricepilotForecastCoverage: too narrow or too wide, once two weeks are scored"
    interval: 1m
    input_series:
      - {series: 'pricepilot_forecast_coverage{shop="narrow"}', values: 0.7x200}
      - {series: 'pricepilot_forecast_coverage{shop="wide"}', values: 0.99x200}
      - {series: 'pricepilot_forecast_coverage{shop="calm"}', values: 0.9x200}
      - {series: 'pricepilot_forecast_coverage{shop="new"}', values: 0.5x200}
      - {series: 'pricepilot_scored_days{shop="narrow"}', values: 28x200}
      - {series: 'pricepilot_scored_days{shop="wide"}', values: 28x200}
      - {series: 'pricepilot_scored_days{shop="calm"}', values: 28x200}
      - {series: 'pricepilot_scored_days{shop="new"}', values: 3x200}
    alert_rule_test:
      - {alertname: PricepilotForecastCoverage, eval_time: 59m, exp_alerts: []}
      - alertname: PricepilotForecastCoverage
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, shop: narrow}
            exp_annotations:
              summary: The 90% forecasts of narrow hold 70% of its sales
              runbook: docs/runbooks.md#forecast-coverage
          - exp_labels: {severity: warning, shop: wide}
            exp_annotations:
              summary: The 90% forecasts of wide hold 99% of its sales
              runbook: docs/runbooks.md#forecast-coverage

  - name: "PricepilotElasticityCoverage: on either side"
    interval: 1m
    input_series:
      - {series: 'pricepilot_elasticity_score{shop="tea"}', values: -3.5x200}
      - {series: 'pricepilot_elasticity_score{shop="toys"}', values: 4x200}
      - {series: 'pricepilot_elasticity_score{shop="calm"}', values: 2x200}
    alert_rule_test:
      - {alertname: PricepilotElasticityCoverage, eval_time: 59m, exp_alerts: []}
      - alertname: PricepilotElasticityCoverage
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, shop: tea}
            exp_annotations:
              summary: Price nudges in tea fall outside its elasticity intervals
              runbook: docs/runbooks.md#elasticity-coverage
          - exp_labels: {severity: warning, shop: toys}
            exp_annotations:
              summary: Price nudges in toys fall outside its elasticity intervals
              runbook: docs/runbooks.md#elasticity-coverage

  - name: "PricepilotFitFailing: a fit that the next cycle mends is no alert"
    interval: 1m
    input_series:
      - {series: 'pricepilot_fit_failing{shop="tea"}', values: 1x200}
      - {series: 'pricepilot_fit_failing{shop="calm"}', values: 1x60 0x140}
    alert_rule_test:
      - {alertname: PricepilotFitFailing, eval_time: 119m, exp_alerts: []}
      - alertname: PricepilotFitFailing
        eval_time: 121m
        exp_alerts:
          - exp_labels: {severity: warning, shop: tea}
            exp_annotations:
              summary: Fits of tea keep failing
              runbook: docs/runbooks.md#fit-failing

  - name: "PricepilotStaleData: a person's pause is not staleness"
    interval: 1m
    input_series:
      - {series: 'pricepilot_paused{shop="tea", cause="stale data"}', values: 1x200}
      - {series: 'pricepilot_paused{shop="calm", cause="person"}', values: 1x200}
    alert_rule_test:
      - {alertname: PricepilotStaleData, eval_time: 29m, exp_alerts: []}
      - alertname: PricepilotStaleData
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, shop: tea}
            exp_annotations:
              summary: The newest sales of tea are too old to price on
              runbook: docs/runbooks.md#stale-data

  - name: "PricepilotSyncBehind: after six hours"
    interval: 1m
    input_series:
      - {series: 'pricepilot_sync_age_seconds{shop="tea"}', values: 21000+60x200}
      - {series: 'pricepilot_sync_age_seconds{shop="calm"}', values: 3600x200}
    alert_rule_test:
      - {alertname: PricepilotSyncBehind, eval_time: 20m, exp_alerts: []}
      - alertname: PricepilotSyncBehind
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, shop: tea}
            exp_annotations:
              summary: tea has not synced for over 6 hours
              runbook: docs/runbooks.md#sync-behind

  - name: "PricepilotCycleFailing: a cycle that a retry mends is no alert"
    interval: 1m
    input_series:
      - {series: 'pricepilot_cycle_failing{shop="tea"}', values: 1x200}
      - {series: 'pricepilot_cycle_failing{shop="calm"}', values: 1x5 0x195}
    alert_rule_test:
      - {alertname: PricepilotCycleFailing, eval_time: 29m, exp_alerts: []}
      - alertname: PricepilotCycleFailing
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, shop: tea}
            exp_annotations:
              summary: Cycles of tea keep failing
              runbook: docs/runbooks.md#cycle-failing

  - name: "PricepilotConsentExpiring: a week ahead"
    interval: 1m
    input_series:
      - {series: 'pricepilot_consent_remaining_seconds{shop="tea"}', values: 605400-60x200}
      - {series: 'pricepilot_consent_remaining_seconds{shop="calm"}', values: 2592000x200}
    alert_rule_test:
      - {alertname: PricepilotConsentExpiring, eval_time: 20m, exp_alerts: []}
      - alertname: PricepilotConsentExpiring
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, shop: tea}
            exp_annotations:
              summary: The marketplace consent of tea ends within a week
              runbook: docs/runbooks.md#consent-expiring

  - name: "PricepilotShopStopped: by the marketplace or a spike, not by a person"
    interval: 1m
    input_series:
      - {series: 'pricepilot_paused{shop="tea", cause="marketplace"}', values: 1x200}
      - {series: 'pricepilot_paused{shop="toys", cause="order spike"}', values: 1x200}
      - {series: 'pricepilot_paused{shop="calm", cause="person"}', values: 1x200}
    alert_rule_test:
      - {alertname: PricepilotShopStopped, eval_time: 4m, exp_alerts: []}
      - alertname: PricepilotShopStopped
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, shop: tea, cause: marketplace}
            exp_annotations:
              summary: tea has paused itself (marketplace)
              runbook: docs/runbooks.md#shop-stopped
          - exp_labels: {severity: critical, shop: toys, cause: order spike}
            exp_annotations:
              summary: toys has paused itself (order spike)
              runbook: docs/runbooks.md#shop-stopped

  - name: "PricepilotWritesFailing: failing now, or given up"
    interval: 1m
    input_series:
      - {series: 'pricepilot_write_failing{shop="tea"}', values: 1x200}
      - {series: 'pricepilot_writes_failed{shop="tea"}', values: 0x200}
      - {series: 'pricepilot_write_failing{shop="toys"}', values: 0x200}
      - {series: 'pricepilot_writes_failed{shop="toys"}', values: 2x200}
      - {series: 'pricepilot_write_failing{shop="calm"}', values: 1 0x199}
      - {series: 'pricepilot_writes_failed{shop="calm"}', values: 0x200}
    alert_rule_test:
      - {alertname: PricepilotWritesFailing, eval_time: 14m, exp_alerts: []}
      - alertname: PricepilotWritesFailing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, shop: tea}
            exp_annotations:
              summary: Prices are not reaching tea
              runbook: docs/runbooks.md#writes-failing
          - exp_labels: {severity: warning, shop: toys}
            exp_annotations:
              summary: Prices are not reaching toys
              runbook: docs/runbooks.md#writes-failing

  - name: "PricepilotNudgeOverdue: any at all"
    interval: 1m
    input_series:
      - {series: 'pricepilot_nudges_overdue{shop="tea"}', values: 3x200}
      - {series: 'pricepilot_nudges_overdue{shop="calm"}', values: 0x200}
    alert_rule_test:
      - {alertname: PricepilotNudgeOverdue, eval_time: 14m, exp_alerts: []}
      - alertname: PricepilotNudgeOverdue
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, shop: tea}
            exp_annotations:
              summary: Nudged prices in tea are live past their block
              runbook: docs/runbooks.md#nudge-overdue

  - name: "PricepilotPriceOutsideLimits: any at all"
    interval: 1m
    input_series:
      - {series: 'pricepilot_prices_outside_limits{shop="tea"}', values: 1x200}
      - {series: 'pricepilot_prices_outside_limits{shop="calm"}', values: 0x200}
    alert_rule_test:
      - {alertname: PricepilotPriceOutsideLimits, eval_time: 59m, exp_alerts: []}
      - alertname: PricepilotPriceOutsideLimits
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, shop: tea}
            exp_annotations:
              summary: Live prices in tea are outside a limit
              runbook: docs/runbooks.md#price-outside-limits

  - name: "PricepilotApprovalBacklog: after three days"
    interval: 1m
    input_series:
      - {series: 'pricepilot_suggestions_age_seconds{shop="tea"}', values: 259200+60x200}
      - {series: 'pricepilot_suggestions_age_seconds{shop="calm"}', values: 86400+60x200}
    alert_rule_test:
      - {alertname: PricepilotApprovalBacklog, eval_time: 59m, exp_alerts: []}
      - alertname: PricepilotApprovalBacklog
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: info, shop: tea}
            exp_annotations:
              summary: Suggestions for tea have waited over 3 days
              runbook: docs/runbooks.md#approval-backlog

  - name: "PricepilotDown: a scrape that fails"
    interval: 1m
    input_series:
      - {series: 'up{job="pricepilot", instance="a"}', values: 1x4 0x100}
      - {series: 'up{job="pricepilot", instance="b"}', values: 1x105}
    alert_rule_test:
      - {alertname: PricepilotDown, eval_time: 6m, exp_alerts: []}
      - alertname: PricepilotDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical, job: pricepilot, instance: a}
            exp_annotations:
              summary: pricepilot or its store does not answer
              runbook: docs/runbooks.md#daemon-down

  - name: "PricepilotDown: no target at all"
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x100}
    alert_rule_test:
      - {alertname: PricepilotDown, eval_time: 1m, exp_alerts: []}
      - alertname: PricepilotDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: pricepilot}
            exp_annotations:
              summary: pricepilot or its store does not answer
              runbook: docs/runbooks.md#daemon-down

  - name: "PricepilotCyclesStopped: the daemon answers but does no work"
    interval: 1m
    input_series:
      - {series: 'pricepilot_cycle_age_seconds{shop="tea"}', values: 10200+60x200}
      - {series: 'pricepilot_cycle_age_seconds{shop="calm"}', values: 3600x200}
    alert_rule_test:
      - {alertname: PricepilotCyclesStopped, eval_time: 20m, exp_alerts: []}
      - alertname: PricepilotCyclesStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, shop: tea}
            exp_annotations:
              summary: No cycle of tea has ended for over 3 hours
              runbook: docs/runbooks.md#cycles-stopped
