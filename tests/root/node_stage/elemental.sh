#!/bin/sh
# A stand-in for `elemental upgrade`, with its order of work. At each point it runs /faults/POINT, once.
set -eu
[ "$1" = upgrade ] || exit 0
state=/run/initramfs/cos-state
cd "$state/cOS"

point() {
    echo "elemental $1" >> /calls
    if [ -f "/faults/$1" ]; then
        mv "/faults/$1" /faults/current
        # shellcheck disable=SC1091
        . /faults/current
    fi
}

while [ "$1" != --directory ]; do shift; done
grep -q 'size: 3072' "$4/config.yaml" || exit 33
[ ! -f "$state/state.yaml" ] || grep -q label "$state/state.yaml" || exit 33
mount -o remount,rw "$state"
point mounted
mke2fs -q -F -t ext2 -b 4096 -L COS_ACTIVE -d "$2" transition.img 8M
point built
mv active.img passive.img
point moved
tune2fs -L COS_PASSIVE passive.img
mv transition.img active.img
point swapped
mount -o remount,ro "$state"
