#!/bin/bash
# inside.sh BUILD KERNEL: runs in the guest. Each step leaves NAME.log and NAME.status for test_guest.py.
set -eu
build=/run/build kernel=$2
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
nics=(0000:00:05.0 0000:00:06.0)
unlinked=0000:00:07.0
pool="dpdk:${nics[0]};${nics[1]}"
cd /run/results

step() {
  local status=0 start=$SECONDS
  timeout 400 "${@:2}" >"$1.log" 2>&1 || status=$?
  echo "$status" >"$1.status"
  echo "$1: status $status after $((SECONDS - start)) s"
}

# try_to_open NAME SPEC [WRAPPER...]
try_to_open() { step "$1" "${@:3}" "$build/tests/driver_test" open "$2"; }

conform() {
  step "$1" env "SLUICE_TEST_DRIVER=$2" "FI_SLUICE_STATS=$1-stats" FI_SLUICE_DSCP=26 FI_SLUICE_PRIORITY=3 \
    "$build/tests/driver_test" --gtest_filter='*Conformance*'
}

set_up_host() {
  modprobe -d "$kernel" -a vfio-pci vfio_iommu_type1 crc32_generic rdma_rxe ib_uverbs dummy
  ip link set lo up
  # The tests write to /tmp, which may hold the build.
  mkdir "$build" /run/etc
  mount --bind "$1" "$build"
  mount -t tmpfs none /tmp
  # The host's /etc, with a ports.conf of our own.
  mount --bind /etc /run/etc
  mount -t tmpfs none /etc
  ln -s /run/etc/* /etc
  rm -f /etc/sluice
  mkdir /etc/sluice
  printf '%s address=198.19.0.%s/24 vlan=7\n' "${nics[0]}" 1 "${nics[1]}" 2 "$unlinked" 3 >/etc/sluice/ports.conf
}

bind_to_vfio() {
  for device; do
    echo vfio-pci >"/sys/bus/pci/devices/$device/driver_override"
    echo "$device" >/sys/bus/pci/drivers_probe
  done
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

set_up_host "$1"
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
