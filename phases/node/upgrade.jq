# What the node stage and its pre-checks ask of an Upgrade, of Settings and of certificates.

def upgrade_goes_on($name):
  if . == null then "Upgrade harvester-system/\($name) does not exist"
  elif deleting then "Upgrade \(ref) is being deleted"
  else expect(has_failed | not; "Upgrade \(ref) has failed; create a new one")
  end;

# Takes a Setting of Harvester that holds a JSON map. Any other content counts as an empty one.
def json_setting: (setting | try fromjson catch null | objects) // {};

def mib: . / 1048576 | ceil;

# Takes the times at which certificates expire, as a map from where each was found.
def expiring($now):
  to_entries[] | .key as $where | .value | min | values
  | if . < $now then {message: "a certificate of \($where) expired at \(.)", severity: "block"}
    else select(age($now) > -10 * 86400) | {message: "a certificate of \($where) expires at \(.)", severity: "warn"}
    end;

def rotation_advice:
  "add 1 to spec.rkeConfig.rotateCertificates.generation of clusters.provisioning.cattle.io fleet-local/local";
