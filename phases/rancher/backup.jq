# The rancher-backup operator.

# The operator learns its default location from its environment.
def operator_outline:
  { namespace: .metadata.namespace,
    name: .metadata.name,
    hasStorage: any(.spec.template.spec.containers[].env[]?.name; is_in(["DEFAULT_PERSISTENCE_ENABLED", "DEFAULT_S3_BACKUP_STORAGE_LOCATION"]))
  };

def s3_location:
  (try fromyaml catch null)
  | if isobject and (.bucketName | filled) and (.endpoint | filled) then .
    else error("the input `backupS3` must be a map with at least bucketName and endpoint")
    end;

# The spec of the Backup, or null if none can be taken. The full set has the Secrets that a restore needs; before
# Rancher 2.11 there was only one.
def backup_spec($inputs; $operators; $sets):
  ($inputs.backupS3 | if filled then s3_location else null end) as $s3
  | if any($operators[]; .hasStorage or $s3) then
      { resourceSetName: ($inputs.backupResourceSet // ("rancher-resource-set-full" | select(is_in($sets))) // "rancher-resource-set"),
        encryptionConfigSecretName: $inputs.backupEncryptionSecret,
        storageLocation: (if $s3 then {$s3} else null end)
      } | with_entries(select(.value | filled))
    else null
    end;

# The operator retries for ever, and keeps its error in the condition Reconciling.
def backup_stored:
  expect(holds("Ready") and (.status.filename | filled); (condition("Reconciling").message | select(filled)) // "the operator has not finished it");

def way_back($file):
  "pawl never rolls Rancher back; " + if $file then "the way back is to restore \($file)" else "this run took no backup, so there is none to restore" end;
