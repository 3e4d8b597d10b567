#!/bin/bash
# inside.sh BUILD KERNEL: runs in the guest. Each step leaves NAME.log and NAME.status for test_guest.py.
set -eu
# shellcheck source=tests/vm/steps.sh
source "$(dirname "$0")/steps.sh"
nics=(0000:00:05.0 0000:00:06.0)
unlinked=0000:00:07.0
pool="dpdk:${nics[0]};${nics[1]}"

# try_to_open NAME SPEC [WRAPPER...]
try_to_open() { step "$1" "${@:3}" "$build/tests/driver_test" open "$2"; }

conform() {
  step "$1" env "SLUICE_TEST_DRIVER=$2" "FI_SLUICE_STATS=$1-stats" FI_SLUICE_DSCP=26 FI_SLUICE_PRIORITY=3 \
    "$build/tests/driver_test" --gtest_filter='*Conformance*'
}

try_without_iommu() {
  mkdir -p "/run/devices/${nics[0]}"
  mount --bind /run/devices /sys/bus/pci/devices
  try_to_open no-iommu "$pool"
  umount /sys/bus/pci/devices
}

add_soft_roce() {
  ip link add roce0 up type dummy
  rdma link add rxe0 type rxe netdev roce0
  try_to_open no-address verbs
  ip address add 198.19.1.1/24 dev roce0
}

printf '%s address=198.19.0.%s/24 vlan=7\n' "${nics[0]}" 1 "${nics[1]}" 2 "$unlinked" 3 >/etc/sluice/ports.conf
try_to_open unbound "$pool"
try_without_iommu
bind_to_vfio "${nics[@]}" "$unlinked"
chown 1 /dev/vfio/[0-9]*
try_to_open no-permission "$pool" setpriv --bounding-set -dac_override
chown 0 /dev/vfio/[0-9]*
limited=(prlimit --memlock=65536 setpriv --bounding-set -ipc_lock)
try_to_open no-locked-memory "$pool" "${limited[@]}"

try_to_open no-rdma-device verbs
add_soft_roce
try_to_open no-locked-memory-for-verbs verbs "${limited[@]}"
conform verbs verbs:rxe0

echo 4 >/proc/sys/vm/nr_hugepages
try_to_open few-hugepages "$pool"
echo 192 >/proc/sys/vm/nr_hugepages
try_to_open no-link "dpdk:$unlinked" & # it only waits
conform vfio "$pool"
wait
