# shellcheck shell=bash
# For ./dev: builds Sluice as other systems would, each in build-NAME, and runs the unit and simulator tests there.
# shellcheck disable=SC2034,SC2154 # ./dev reads $all_systems, and other_libraries.sh sets $cache
all_systems=(bare glibc228 newest aarch64 debian13)

# build_and_test NAME CMAKE_OPTION...
build_and_test() {
  local folder=build-$1
  cmake -S . -B "$folder" -G Ninja --log-level=STATUS -DSLUICE_WERROR=ON -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_C_FLAGS=-O1 -DCMAKE_CXX_FLAGS=-O1 "${@:2}" | grep -A6 'Optional parts' &&
    cmake --build "$folder" -- -k 0 | sed '/^\[[0-9]*\/[0-9]*\] /d' &&
    ctest --test-dir "$folder" --parallel "$(nproc)" --label-regex 'unit|sim' --output-on-failure --progress \
      --exclude-regex "${left_out:-^$}"
}

# Clang, and every option off.
system_bare() {
  build_and_test bare -DSLUICE_WITH_ALL=OFF -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19
}

# on_old_glibc NAME PACKAGE...: with the C library and the kernel headers of Red Hat 8.
on_old_glibc() {
  local root=$cache/$1 triple
  triple=$(uname -m)-conda-linux-gnu
  [[ -x $root/bin/$triple-g++ ]] || micromamba create --yes --quiet --prefix "$root" --channel conda-forge "${@:2}" \
    sysroot_linux-64=2.28 cli11 fmt gmock gtest libfabric=1.22 libpcap lz4-c nlohmann_json openssl zlib zstd || return
  PKG_CONFIG_LIBDIR=$root/lib/pkgconfig build_and_test "$1" "-DCMAKE_C_COMPILER=$root/bin/$triple-gcc" \
    "-DCMAKE_CXX_COMPILER=$root/bin/$triple-g++" "-DCMAKE_FIND_ROOT_PATH=$root" "-DCMAKE_PREFIX_PATH=$root" \
    "-DCMAKE_EXE_LINKER_FLAGS=-Wl,-rpath-link,$root/lib" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY
}

system_glibc228() { on_old_glibc glibc228 gxx_linux-64=11 isa-l rdma-core; }
system_newest() { on_old_glibc newest gxx_linux-64; }

system_aarch64() {
  local root=$cache/aarch64 packages left_out
  echo "Five tests are left out: qemu-user has no exec, and no errors, drops or timestamps of a socket."
  left_out='DeathTest|AClosedPortGives|NothingIsLostAsThePartner|OverflowsTheSocket|HowLongEachWaited'
  packages=libc6-dev,libstdc++-12-dev,libcli11-dev,libfabric-dev,libfmt-dev,libgmock-dev,libgtest-dev,libisal-dev
  packages+=,liblz4-dev,libpcap0.8-dev,libssl-dev,libzstd-dev,nlohmann-json3-dev,zlib1g-dev,libibverbs-dev,libpmix-dev
  [[ -d $root ]] || mmdebstrap --quiet --variant=extract --architectures=arm64 "--include=$packages" bookworm "$root" || return
  PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig:$root/usr/share/pkgconfig \
    build_and_test aarch64 -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 "-DCMAKE_SYSROOT=$root" \
    -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_CXX_FLAGS=-O2 \
    -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER "-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64;-L;$root"
}

# in_debian13 COMMAND...: there, with this checkout in its place, and without this system's ccache.
in_debian13() {
  # shellcheck disable=SC2016 # the inner shell expands them
  unshare --mount sh -euc 'root=$1 && shift && mount --bind "$root" "$root" && mkdir -p "$root$PWD" &&
    for place in /dev /proc /sys "$PWD"; do mount --rbind "$place" "$root$place"; done &&
    here=$PWD && cd "$root" && pivot_root . mnt && umount --lazy /mnt && cd "$here" &&
    exec env -u CMAKE_CXX_COMPILER_LAUNCHER PATH=/usr/sbin:/usr/bin "$@"' sh "$cache/debian13" "$@"
}

system_debian13() {
  install_debian13 && in_debian13 ./dev --on-debian13
}

on_debian13() {
  build_and_test debian13 -DSLUICE_WITH_ALL=ON -DCMAKE_BUILD_TYPE=Release &&
    SLUICE_BUILD=build-debian13 SLUICE_TEST_DEBIAN13=/ "$python" -m pytest tests/mpi/{messages,network}
}
