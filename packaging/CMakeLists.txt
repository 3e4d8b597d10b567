# What an installation holds besides the programs and libraries, and the Debian package and the RPM of it all.
set(share ${PROJECT_BINARY_DIR}/share)
add_custom_command(OUTPUT ${share}/man/man1/sluice.1 DEPENDS sluice
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${share}/man
  COMMAND sluice manual ${share}
  COMMENT "Writing the man pages and the completion")
add_custom_target(manual ALL DEPENDS ${share}/man/man1/sluice.1)
install(DIRECTORY ${share}/man ${share}/bash-completion DESTINATION share)

install(FILES modulefile DESTINATION share/modules/modulefiles/sluice RENAME ${PROJECT_VERSION})
install(DIRECTORY ../docs/ DESTINATION share/doc/sluice)
install(DIRECTORY ../examples/api/ DESTINATION share/doc/sluice/examples PATTERN build EXCLUDE)
install(FILES ../LICENSE DESTINATION share/doc/sluice RENAME copyright)

# What is loaded by name at run time, which no tool can see: DPDK's own drivers, and PMIx.
set(loaded libpmix2)
if(SLUICE_HAS_DPDK)
  string(REGEX MATCH "^[0-9]+" year ${DPDK_VERSION})
  math(EXPR abi "${year} + 1")
  foreach(driver mempool-ring net-af-packet net-memif net-pcap)
    list(APPEND loaded librte-${driver}${abi})
  endforeach()
endif()
list(JOIN loaded ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME sluice)
set(CPACK_PACKAGE_CONTACT "The Sluice maintainers")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "An Open MPI component and a libfabric provider that carry MPI traffic as
reliable, authenticated UDP datagrams, the sluice command, and a C++ library
for programs without MPI.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin, bash-completion, environment-modules, wireshark")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_DEBIAN_PACKAGE_DESCRIPTION})
set(CPACK_RPM_PACKAGE_LICENSE Apache-2.0)
set(CPACK_RPM_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
# What only a driver's module or Open MPI's component links is not required. rpmbuild's strip fails on the XDP filter.
set(CPACK_RPM_SPEC_MORE_DEFINE "%global __requires_exclude_from /lib/sluice/.*[.]so$
%global __os_install_post %{nil}
%global _build_id_links none")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION /usr/lib/cmake /usr/lib/pkgconfig /usr/lib/systemd /usr/lib/systemd/system
    /usr/share/bash-completion /usr/share/bash-completion/completions /usr/share/man /usr/share/man/man1)
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/finish.cmake)
set(CPACK_SLUICE_MULTIARCH ${CMAKE_LIBRARY_ARCHITECTURE})
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
