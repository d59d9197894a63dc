steps:
  - id: note-values
    about: Other values for the same version are another upgrade
    when: $inputs.valuesFile != null
    # A weak password could be guessed from the digest.
    sensitive: true
    capture:
      valuesDigest: $givenValues | tojson | sha256
