phase: database
steps:
  - id: backup
    job:
      namespace: default
      name: backup
      into: backup
      spec:
        template:
          spec:
            restartPolicy: Never
            containers: [{name: backup, image: '${ "shop:\($inputs.version)" }', command: [/bin/backup]}]

  - id: migrate
    job:
      namespace: default
      name: migrate
      spec:
        backoffLimit: 0
        template:
          spec:
            restartPolicy: Never
            containers: [{name: migrate, image: '${ "shop:\($inputs.version)" }', command: [/bin/migrate]}]
