# yaml-language-server: $schema=schema.json
name: app
about: Gives a Deployment a new image, and waits until it has rolled out.

inputs:
  image: {about: The image to run., required: true}

read:
  app: {resource: deployments.apps, namespace: default, name: app}

# Two starts with the same subject are the same run: the second resumes the first.
journal:
  namespace: default
  subject: ${ $inputs.image }

permissions:
  - {namespace: default, resources: [deployments.apps], verbs: [get, list, watch, patch]}

phases: [10-preflight.yaml, 20-upgrade.yaml]
