# Nothing here fires until it is made active.
deployments:
  - name: last-day-of-the-month
    job: month_end_invoices
    tags: [billing]
    parameters: {rows: month_end.csv}
    concurrency_limit: 1
    # work_pool: billing     # for `semio deploy`; `rows` is then a path that every worker can read
    schedule:
      rrule: FREQ=MONTHLY;BYMONTHDAY=-1;BYHOUR=18;BYMINUTE=0;BYSECOND=0
      timezone: Europe/Berlin
      active: false
