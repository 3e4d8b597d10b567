# shellcheck shell=bash
# For ./dev: the MPI libraries that the tests run on besides the system's, in the user's cache.
cache=${XDG_CACHE_HOME:-${HOME:-/var/tmp}/.cache}/sluice

has_conda_mpi() { [[ -x $cache/$1/bin/mpiexec ]]; }
has_debian13() { [[ -L $cache/debian13/etc/alternatives/mpi ]]; }

# install_conda_mpi FOLDER PACKAGE
install_conda_mpi() {
  has_conda_mpi "$1" || micromamba create --yes --quiet --prefix "$cache/$1" --channel conda-forge "$2"
}

# Debian 13's Open MPI 5 has headers. debootstrap cannot resolve its packages, so apt installs them afterwards.
install_debian13() {
  local root=$cache/debian13
  if [[ ! -x $root/usr/bin/apt-get ]]; then
    rm -rf --one-file-system "$root.new"
    mkdir -p "$root.new"
    # With mounts of its own, an interrupted debootstrap leaves no /proc behind.
    unshare --mount debootstrap --variant=minbase trixie "$root.new" >/dev/null
    mv --no-target-directory "$root.new" "$root"
  fi
  has_debian13 || chroot "$root" env DEBIAN_FRONTEND=noninteractive sh -c 'dpkg --configure -a && apt-get update -qq &&
    apt-get install -qq -y --no-install-recommends gcc hostname iproute2 libopenmpi-dev openmpi-bin' >/dev/null
}

# Installs each that this machine allows, unless its variable names one already.
install_other_libraries() {
  if command -v micromamba >/dev/null; then
    [[ ${SLUICE_TEST_OPENMPI5:-} ]] || install_conda_mpi openmpi5 openmpi=5
    [[ ${SLUICE_TEST_MPICH:-} ]] || install_conda_mpi mpich mpich=5
  fi
  if unshare --mount true 2>/dev/null; then
    [[ ${SLUICE_TEST_DEBIAN13:-} ]] || install_debian13
  fi
}

# Tells the tests of those that are installed.
export_other_libraries() {
  ! has_conda_mpi openmpi5 || export SLUICE_TEST_OPENMPI5=${SLUICE_TEST_OPENMPI5:-$cache/openmpi5}
  ! has_conda_mpi mpich || export SLUICE_TEST_MPICH=${SLUICE_TEST_MPICH:-$cache/mpich}
  ! has_debian13 || export SLUICE_TEST_DEBIAN13=${SLUICE_TEST_DEBIAN13:-$cache/debian13}
}
