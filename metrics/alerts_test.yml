# Run with: promtool test rules alerts_test.yml
# Each alert must fire for the group "bad", and for no other.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'goka_lag_records{group="bad",topic="in"}', values: 0+1000x40}
      - {series: 'goka_lag_seconds{group="bad"}', values: 0+30x40}
      - {series: 'goka_lag_records{group="catching-up",topic="in"}', values: 90000-1000x40}
      - {series: 'goka_lag_seconds{group="catching-up"}', values: 900x40}
    alert_rule_test:
      - alertname: GokaLagGrowing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {group: "bad", topic: "in", severity: "warning"}
            exp_annotations:
              summary: Group bad is falling behind on topic in.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#growing-lag
  - interval: 1m
    input_series:
      - {series: 'goka_oldest_unmarked_age_seconds{group="bad",partition="3"}', values: 0+60x40}
      - {series: 'goka_oldest_unmarked_age_seconds{group="fine",partition="3"}', values: 1x40}
    alert_rule_test:
      - alertname: GokaMarkingStuck
        eval_time: 30m
        exp_alerts:
          - exp_labels: {group: "bad", partition: "3", severity: "critical"}
            exp_annotations:
              summary: Partition 3 of group bad cannot mark its messages.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#stuck-marking
  - interval: 1m
    input_series:
      - {series: 'goka_commit_failures_total{group="bad"}', values: 0+60x40}
      - {series: 'goka_commits_total{group="bad"}', values: 5x40}
      - {series: 'goka_commit_failures_total{group="fine"}', values: 0+1x40}
      - {series: 'goka_commits_total{group="fine"}', values: 0+60x40}
    alert_rule_test:
      - alertname: GokaCommitsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {group: "bad", severity: "critical"}
            exp_annotations:
              summary: Most commits of group bad fail.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#failing-commits
  - interval: 1m
    input_series:
      - {series: 'goka_rebalances_total{group="bad"}', values: 0+3x40}
      - {series: 'goka_rebalances_total{group="deployed"}', values: 0x20 0+10x3 30x16}
    alert_rule_test:
      - alertname: GokaRebalanceStorm
        eval_time: 30m
        exp_alerts:
          - exp_labels: {group: "bad", severity: "warning"}
            exp_annotations:
              summary: Group bad keeps rebalancing.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#rebalance-storms
  - interval: 1m
    input_series:
      - {series: 'goka_partition_state{group="bad",partition="3",state="restoring"}', values: 1x40}
      - {series: 'goka_restore_read_records{group="bad",partition="3"}', values: 7x40}
      - {series: 'goka_partition_state{group="long",partition="3",state="restoring"}', values: 1x40}
      - {series: 'goka_restore_read_records{group="long",partition="3"}', values: 0+1000x40}
      - {series: 'goka_restore_remaining_records{group="bad",partition="3"}', values: 5x40}
      - {series: 'goka_restore_read_records{group="bad",partition="4"}', values: 0+1000x40}
      - {series: 'goka_partition_state{group="app",topic="first",partition="3",state="restoring"}', values: 1x40}
      - {series: 'goka_restore_read_records{group="app",topic="first",partition="3"}', values: 0+1000x40}
      - {series: 'goka_partition_state{group="app",topic="next",partition="3",state="restoring"}', values: 1x40}
      - {series: 'goka_restore_read_records{group="app",topic="next",partition="3"}', values: 0x40}
      - {series: 'goka_restore_remaining_records{group="app",topic="next",partition="3"}', values: 5x40}
      - {series: 'goka_partition_state{group="app",topic="source",partition="7",state="restoring"}', values: 1x40}
      - {series: 'goka_restore_read_records{group="app",topic="source",partition="7"}', values: 0x40}
      - {series: 'goka_restore_remaining_records{group="app",topic="source",partition="7"}', values: 0x40}
    alert_rule_test:
      - alertname: GokaRestoreStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {group: "bad", partition: "3", state: "restoring", severity: "critical"}
            exp_annotations:
              summary: Partition 3 of group bad makes no progress in its restore.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#stalled-restores
  - interval: 1m
    input_series:
      - {series: 'goka_messages_dead_lettered_total{group="bad"}', values: 0x25 1x15}
      - {series: 'goka_messages_dead_lettered_total{group="long-ago"}', values: 0 1x40}
    alert_rule_test:
      - alertname: GokaDeadLetters
        eval_time: 30m
        exp_alerts:
          - exp_labels: {group: "bad", severity: "warning"}
            exp_annotations:
              summary: Group bad has set messages aside.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#dead-letters
  # A dead letter before the first scrape.
  - interval: 1m
    input_series:
      - {series: 'goka_messages_dead_lettered_total{group="bad"}', values: _x25 1x15}
      - {series: 'goka_messages_dead_lettered_total{group="new"}', values: _x25 0x15}
      - {series: 'goka_messages_dead_lettered_total{group="long-ago"}', values: _x5 1x35}
      - {series: 'goka_messages_dead_lettered_total{group="missed-scrapes"}', values: 1x17 stale _x3 1x19}
    alert_rule_test:
      - alertname: GokaDeadLetters
        eval_time: 30m
        exp_alerts:
          - exp_labels: {group: "bad", severity: "warning"}
            exp_annotations:
              summary: Group bad has set messages aside.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#dead-letters
  # The same for a timer, in a partition that has left again.
  - interval: 1m
    input_series:
      - {series: 'goka_timers_dead_lettered_total{group="bad"}', values: _x25 1 stale}
      - {series: 'goka_timers_dead_lettered_total{group="long-ago"}', values: _x5 1x35}
    alert_rule_test:
      - alertname: GokaDeadLetters
        eval_time: 30m
        exp_alerts:
          - exp_labels: {group: "bad", severity: "warning"}
            exp_annotations:
              summary: Group bad has set messages aside.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#dead-letters
  - interval: 1m
    input_series:
      - {series: 'goka_processor_running{group="bad"}', values: 1x10 0x30}
      - {series: 'goka_processor_running{group="fine"}', values: 1x40}
    alert_rule_test:
      - alertname: GokaProcessorStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {group: "bad", severity: "critical"}
            exp_annotations:
              summary: A processor of group bad does not run.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#stopped-processors
  - interval: 1m
    input_series:
      - {series: 'goka_end_offset{group="bad",topic="in",partition="3"}', values: 50x40}
      - {series: 'goka_fetched_offset{group="bad",topic="in",partition="3"}', values: 20x40}
      - {series: 'goka_input_paused{group="bad",topic="in",partition="3"}', values: 0x40}
      - {series: 'goka_end_offset{group="busy",topic="in",partition="3"}', values: 50+10x40}
      - {series: 'goka_fetched_offset{group="busy",topic="in",partition="3"}', values: 20+10x40}
      - {series: 'goka_input_paused{group="busy",topic="in",partition="3"}', values: 0x40}
      - {series: 'goka_end_offset{group="paused",topic="in",partition="3"}', values: 50x40}
      - {series: 'goka_fetched_offset{group="paused",topic="in",partition="3"}', values: 20x40}
      - {series: 'goka_input_paused{group="paused",topic="in",partition="3"}', values: 1x40}
      - {series: 'goka_end_offset{group="quiet",topic="in",partition="3"}', values: 50x40}
      - {series: 'goka_fetched_offset{group="quiet",topic="in",partition="3"}', values: 50x40}
      - {series: 'goka_input_paused{group="quiet",topic="in",partition="3"}', values: 0x40}
    alert_rule_test:
      - alertname: GokaFetchStalled
        eval_time: 4m
        exp_alerts:
          - exp_labels: {group: "bad", topic: "in", partition: "3", severity: "critical"}
            exp_annotations:
              summary: Group bad cannot fetch partition 3 of topic in.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#stalled-fetches
  - interval: 1m
    input_series:
      - {series: 'goka_broker_silence_seconds{group="bad",partition="3"}', values: 0+60x40}
      - {series: 'goka_broker_silence_seconds{group="fine",partition="3"}', values: 2x40}
    alert_rule_test:
      - alertname: GokaBrokersSilent
        eval_time: 4m
        exp_alerts:
          - exp_labels: {group: "bad", partition: "3", severity: "critical"}
            exp_annotations:
              summary: The brokers do not answer about partition 3 of group bad.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#silent-brokers
  - interval: 1m
    input_series:
      - {series: 'goka_commit_wait_seconds{group="bad"}', values: 0+60x40}
      - {series: 'goka_commits_total{group="bad"}', values: 5x40}
      - {series: 'goka_commit_wait_seconds{group="idle"}', values: 0x40}
      - {series: 'goka_commits_total{group="idle"}', values: 5x40}
    alert_rule_test:
      - alertname: GokaCommitsStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {group: "bad", severity: "critical"}
            exp_annotations:
              summary: An instance of group bad gets no commit through.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#stopped-commits
  - interval: 1m
    input_series:
      - {series: 'goka_writes_unacknowledged{name="bad",topic="out"}', values: 3x40}
      - {series: 'goka_writes_acknowledged_total{name="bad",topic="out"}', values: 5x40}
      - {series: 'goka_writes_unacknowledged{name="busy",topic="out"}', values: 3x40}
      - {series: 'goka_writes_acknowledged_total{name="busy",topic="out"}', values: 0+60x40}
    alert_rule_test:
      - alertname: GokaWritesStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: {name: "bad", topic: "out", severity: "critical"}
            exp_annotations:
              summary: Topic out acknowledges no write of bad.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#stalled-writes
  - interval: 1m
    input_series:
      - {series: 'goka_view_state{table="bad",state="stale"}', values: 1x40}
      - {series: 'goka_view_state{table="fine",state="stale"}', values: 0x40}
      - {series: 'goka_view_state{table="fine",state="current"}', values: 1x40}
    alert_rule_test:
      - alertname: GokaViewStale
        eval_time: 30m
        exp_alerts:
          - exp_labels: {table: "bad", state: "stale", severity: "warning"}
            exp_annotations:
              summary: A view does not follow table bad.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#stale-views
  # Partition 4 had its late messages before the first scrape.
  - interval: 1m
    input_series:
      - {series: 'goka_messages_late_total{group="bad",topic="in",partition="2"}', values: 0x40}
      - {series: 'goka_messages_late_total{group="bad",topic="in",partition="3"}', values: 0x25 6353x15}
      - {series: 'goka_messages_late_total{group="bad",topic="in",partition="4"}', values: _x25 7x15}
      - {series: 'goka_messages_late_total{group="long-ago",topic="in",partition="3"}', values: 0 9x40}
    alert_rule_test:
      - alertname: GokaMessagesLate
        eval_time: 30m
        exp_alerts:
          - exp_labels: {group: "bad", topic: "in", partition: "3", severity: "warning"}
            exp_annotations:
              summary: Group bad has found messages late in partition 3 of topic in.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#late-messages
          - exp_labels: {group: "bad", topic: "in", partition: "4", severity: "warning"}
            exp_annotations:
              summary: Group bad has found messages late in partition 4 of topic in.
              runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#late-messages
