groups:
  - name: goka
    rules:
      - alert: GokaLagGrowing
        expr: >-
          sum by (group, topic) (goka_lag_records) > sum by (group, topic) (goka_lag_records offset 10m)
          and on (group) max by (group) (goka_lag_seconds) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} is falling behind on topic {{ $labels.topic }}."
          runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#growing-lag
      - alert: GokaMarkingStuck
        expr: >-
          goka_oldest_unmarked_age_seconds > 120
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Partition {{ $labels.partition }} of group {{ $labels.group }} cannot mark its messages."
          runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#stuck-marking
      - alert: GokaFetchStalled
        expr: >-
          goka_end_offset > goka_fetched_offset and changes(goka_fetched_offset[2m]) == 0 and goka_input_paused == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Group {{ $labels.group }} cannot fetch partition {{ $labels.partition }} of topic {{ $labels.topic }}."
          runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#stalled-fetches
      - alert: GokaBrokersSilent
        expr: >-
          goka_broker_silence_seconds > 60
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The brokers do not answer about partition {{ $labels.partition }} of group {{ $labels.group }}."
          runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#silent-brokers
      - alert: GokaCommitsFailing
        expr: >-
          rate(goka_commit_failures_total[3m]) > rate(goka_commits_total[3m])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Most commits of group {{ $labels.group }} fail."
          runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#failing-commits
      - alert: GokaCommitsStopped
        expr: >-
          max_over_time(goka_commit_wait_seconds[2m]) > 30 and increase(goka_commits_total[2m]) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "An instance of group {{ $labels.group }} gets no commit through."
          runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#stopped-commits
      - alert: GokaWritesStalled
        expr: >-
          min_over_time(goka_writes_unacknowledged[2m]) > 0 and increase(goka_writes_acknowledged_total[2m]) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Topic {{ $labels.topic }} acknowledges no write of {{ $labels.name }}."
          runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#stalled-writes
      - alert: GokaViewStale
        expr: >-
          goka_view_state{state="stale"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A view does not follow table {{ $labels.table }}."
          runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#stale-views
      - alert: GokaRebalanceStorm
        expr: >-
          max by (group) (increase(goka_rebalances_total[10m])) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} keeps rebalancing."
          runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#rebalance-storms
      # An app's task restores its tables in turn, and its sources wait for all of them.
      - alert: GokaRestoreStalled
        expr: >-
          goka_partition_state{state="restoring"} == 1 and ignoring (state) changes(goka_restore_read_records[5m]) == 0
          unless ignoring (state, topic) changes(goka_restore_read_records[5m]) > 0
          unless ignoring (state) (goka_restore_remaining_records == 0 and ignoring (topic, partition) changes(goka_restore_read_records[5m]) > 0)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Partition {{ $labels.partition }} of group {{ $labels.group }} makes no progress in its restore."
          runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#stalled-restores
      # increase misses what a counter had at its first scrape, so new series are looked at too.
      - alert: GokaDeadLetters
        expr: >-
          sum by (group) (increase(goka_messages_dead_lettered_total[10m])) > 0
          or sum by (group) (increase(goka_timers_dead_lettered_total[10m])) > 0
          or sum by (group) (max_over_time(goka_messages_dead_lettered_total[10m])
            unless max_over_time(goka_messages_dead_lettered_total[10m] offset 10m)) > 0
          or sum by (group) (max_over_time(goka_timers_dead_lettered_total[10m])
            unless max_over_time(goka_timers_dead_lettered_total[10m] offset 10m)) > 0
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} has set messages aside."
          runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#dead-letters
      - alert: GokaMessagesLate
        expr: >-
          sum by (group, topic, partition) (increase(goka_messages_late_total[10m])) > 0
          or sum by (group, topic, partition) (max_over_time(goka_messages_late_total[10m])
            unless max_over_time(goka_messages_late_total[10m] offset 10m)) > 0
        labels: {severity: warning}
        annotations:
          summary: "Group {{ $labels.group }} has found messages late in partition {{ $labels.partition }} of topic {{ $labels.topic }}."
          runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#late-messages
      - alert: GokaProcessorStopped
        expr: >-
          goka_processor_running == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "A processor of group {{ $labels.group }} does not run."
          runbook_url: https://github.com/goka/goka/blob/main/docs/operations.md#stopped-processors
