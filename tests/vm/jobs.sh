#!/bin/bash
# jobs.sh BUILD KERNEL 1|2: runs in two guests. The first starts the MPI jobs that the file `jobs` lists, a line each:
# NAME DRIVER LINK PROGRAM... Unless LINK is "-", it drops that link of its own in mid-job.
set -eu
# shellcheck source=tests/vm/steps.sh
source "$(dirname "$0")/steps.sh"
number=$3

set_up_nics() {
  hostname "guest$number"
  # virtio_pci has taken it, to reach the host's files.
  echo 0000:00:05.0 >/sys/bus/pci/drivers/virtio-pci/unbind
  bind_to_vfio 0000:00:05.0 0000:00:06.0
  printf '0000:00:0%s.0 address=198.19.%s.%s/24\n' 5 5 "$number" 6 6 "$number" >/etc/sluice/ports.conf
  echo 128 >/proc/sys/vm/nr_hugepages
  modprobe -d "$kernel" virtio_net # eth0
  modprobe -d "$kernel" e1000 # eth1 and eth2
  modprobe -d "$kernel" bonding max_bonds=0
  ip address add "198.18.0.$number/24" dev eth0
  ip link set eth0 up
  rdma link add rxe0 type rxe netdev eth0
  ip link add bond0 type bond mode active-backup miimon 100
  ip link set eth1 master bond0
  ip link set eth2 master bond0
  ip address add "198.19.8.$number/24" dev bond0
  ip link set bond0 up
}

# Stands in for sshd.
serve() {
  touch serving
  for (( ; ; )); do
    if [[ -e remote-command ]]; then
      command=$(<remote-command)
      rm remote-command
      env -i HOME=/tmp "PATH=$PATH" sh -c "$command" &
    fi
    sleep 0.5
  done
}

set_link() {
  echo "set_link $1 $2" >monitor.new
  mv monitor.new monitor
  sleep 3
}

# run_job NAME DRIVER LINK PROGRAM...
run_job() {
  local program=("$build/tests/mpi/programs/$4" "${@:5}")
  [[ $3 == - ]] || program+=("$1.stop")
  step "$1" "$build/bin/sluice" run --driver "$2" --stats "$1-stats" --faults loss=1%,corrupt=0.5%,duplicate=1%,reorder=1% -- \
    mpirun --allow-run-as-root --bind-to none --mca plm_rsh_agent /tmp/remote-shell --mca oob_tcp_if_include eth0 \
    -H 198.18.0.1,198.18.0.2 -np 2 "${program[@]}" </dev/null &
  if [[ $3 != - ]]; then
    until [[ -e $1.status ]] || grep -qs ready "$1.log"; do sleep 0.5; done
    set_link "$3" off
    ip -details -oneline link show bond0 >"$1.bond"
    set_link "$3" on
    touch "$1.stop"
  fi
  wait
}

set_up_nics
printf '#!/bin/sh\nshift\necho "$*" >/run/results/remote-command.new\nmv /run/results/remote-command.new /run/results/remote-command\n' \
  >/tmp/remote-shell
chmod +x /tmp/remote-shell
((number == 1)) || serve
until [[ -e serving ]]; do sleep 0.5; done
export HOME=/tmp
while read -ra job; do
  run_job "${job[@]}"
  [[ $(<"${job[0]}.status") != 124 ]] || break # its ranks may still be there
done <./jobs
