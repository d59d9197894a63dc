phase: preflight
preflight: true
steps:
  - id: no-downgrade
    check:
      findings: |
        $release | last_deployed // empty
        | select(.version | compare_version($chart.version) > 0) | "\(.version) is newer than \($chart.version)"
      remedy: give a newer chart
