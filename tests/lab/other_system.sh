#!/bin/sh
# other_system.sh ROOT COMMAND...: runs a command on the system that debootstrap made in ROOT.
#
# ROOT's /usr takes the place of this system's, and all other files stay where they are. This system's libraries
# come last on the loader's path, so that a Sluice built here runs. The mounts are read-only and belong to a
# namespace that ends with the command: nothing that removes ROOT can see them.
set -eu
if [ "$1" != --entered ]; then
  exec unshare --mount --propagation private "$0" --entered "$@"
fi
root=$2
shift 2
libraries=/usr/lib/$(uname -m)-linux-gnu
outer=/usr/local/lib/outer
cache=$root/etc/ld.so.cache.outer

mkdir -p "$root$outer"
mount -o bind,ro "$libraries" "$root$outer"
for drivers in "$libraries"/dpdk/*; do
  mkdir -p "$root$drivers"
  mount -o bind,ro "$drivers" "$root$drivers"
done
mount -o bind,ro "$root/etc/openmpi" /etc/openmpi
mount -o bind,ro "$root/etc/alternatives" /etc/alternatives
mount -o rbind,ro "$root/usr" /usr
if [ ! -e "$cache" ] || [ -n "$(find /etc/ld.so.cache "$root/etc/ld.so.cache" -newer "$cache")" ]; then
  /sbin/ldconfig -X -i -f /dev/null -C "$cache" "$libraries" "$outer"
fi
mount -o bind,ro "$cache" /etc/ld.so.cache
exec "$@"
