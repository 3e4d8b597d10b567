from pathlib import Path

from spack.package import depends_on, license, requires, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Sluice(CMakePackage):  # type: ignore[misc]
    """MPI over ordinary Ethernet, on UDP sockets or kernel bypass."""

    # The checkout that this file is in.
    git = Path(__file__).resolve().parents[5].as_uri()
    license("Apache-2.0")
    version("main", branch="main")

    variant("dpdk", default=False, description="The drivers dpdk and memif")
    variant("xdp", default=False, description="The driver xdp, with the system's libbpf and clang")
    variant("verbs", default=True, description="The driver verbs")
    variant("ipsec_mb", default=False, description="Faster AES, with the system's intel-ipsec-mb")
    variant("isal", default=True, description="A faster CRC")
    variant("pmix", default=True, description="The test of pairs in sluice doctor")

    requires("platform=linux")
    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.25:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("cli11@2.1:", type="build")
    depends_on("nlohmann-json", type="build")
    depends_on("fmt@9:")
    depends_on("libfabric@1.17:")
    depends_on("libpcap")
    depends_on("lz4")
    depends_on("openssl@3:")
    depends_on("zlib-api")
    depends_on("zstd")
    depends_on("dpdk@22.11:", when="+dpdk")
    depends_on("rdma-core@35:", when="+verbs")
    depends_on("isa-l", when="+isal")
    depends_on("pmix", when="+pmix", type="build")

    def cmake_args(self) -> list[str]:
        parts = ["dpdk", "xdp", "verbs", "ipsec_mb", "isal", "pmix"]
        return [self.define("BUILD_TESTING", False),
                *(self.define_from_variant(f"SLUICE_WITH_{part.upper()}", part) for part in parts)]
