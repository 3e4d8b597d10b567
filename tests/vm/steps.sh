# shellcheck shell=bash
# Sets a guest up, for a script that has BUILD and KERNEL as its arguments.
build=/run/build kernel=$2
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
cd /run/results || exit

# step NAME COMMAND...: leaves NAME.log and NAME.status.
step() {
  local status=0 start=$SECONDS
  timeout 300 "${@:2}" >"$1.log" 2>&1 || status=$?
  echo "$status" >"$1.status"
  echo "$1: status $status after $((SECONDS - start)) s"
}

bind_to_vfio() {
  for device; do
    echo vfio-pci >"/sys/bus/pci/devices/$device/driver_override"
    echo "$device" >/sys/bus/pci/drivers_probe
  done
}

modprobe -d "$kernel" -a vfio-pci vfio_iommu_type1 crc32_generic rdma_rxe ib_uverbs dummy
ip link set lo up
# The tests write to /tmp, which may hold the build.
mkdir "$build" /run/kernel /run/etc /dev/shm
mount --bind "$1" "$build"
mount --bind "$kernel" /run/kernel
kernel=/run/kernel
mount -t tmpfs none /tmp
# The host's /etc, with an /etc/sluice of our own.
mount --bind /etc /run/etc
mount -t tmpfs none /etc
ln -s /run/etc/* /etc
rm -f /etc/sluice /etc/resolv.conf
mkdir /etc/sluice
