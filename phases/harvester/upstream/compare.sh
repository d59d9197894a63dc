#!/bin/sh
# Usage: compare.sh FOLDER LIST
#
# Fails unless the scripts in FOLDER, the /usr/local of an upgrade image, are among those that LIST has as reviewed.
set -eu

reviewed=$(grep -v '^#' "$2")
cd "$1"

# Every script that the list names under bin/, and whatever hooks the image has.
scripts() {
    printf '%s\n' "$reviewed" | sed -n 's|^[0-9a-f]*  \(bin/.*\)|\1|p' | sort -u
    if [ -d share/migrations ]; then find share/migrations ! -type d ! -name '*.md' | sort; fi
}

differences=$(scripts | while IFS= read -r script; do
    if [ ! -f "$script" ]; then
        echo "missing  $script"
    elif ! printf '%s\n' "$reviewed" | grep -qxF -- "$(sha256sum "$script")"; then
        sha256sum "$script"
    fi
done)

if [ -n "$differences" ]; then
    cat >&2 <<END
error: these scripts of the upgrade image are not those that pawl's phases were written against:
$differences
pawl would leave out whatever is new in them. Carry that over to phases/harvester/, and add the lines above to
phases/harvester/upstream/reviewed.sha256. To build regardless, give --build-arg UNREVIEWED_SCRIPTS=accept.
END
    exit 1
fi
