# `semio serve` runs these, and `semio deploy` puts them on a work pool. Nothing here fires until it is made active.
deployments:
  - name: every-15-minutes
    job: sync_qualified
    tags: [crm]
    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}    # a slow run makes the next one needless
    schedule: {interval: 900, active: false}

  - name: weekday-mornings
    job: sync_qualified
    tags: [crm]
    schedule: {cron: "30 7 * * MON-FRI", timezone: America/New_York, active: false}
