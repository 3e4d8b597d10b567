# CPack runs this on the installed files, before it packs them.
set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)

file(GLOB pages ${usr}/share/man/man1/*.1)
execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)

if(CPACK_GENERATOR STREQUAL DEB)
  # Debian's Wireshark looks in the architecture's own folder.
  file(MAKE_DIRECTORY ${usr}/lib/${CPACK_SLUICE_MULTIARCH})
  file(RENAME ${usr}/lib/wireshark ${usr}/lib/${CPACK_SLUICE_MULTIARCH}/wireshark)
endif()

# The builder's umask must not decide who can use the package.
execute_process(COMMAND chmod -R u=rwX,go=rX ${usr} COMMAND_ERROR_IS_FATAL ANY)

if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()

# CPack's own scan would require whatever any file links. What only a driver's module links is recommended.
file(GLOB always ${usr}/bin/* ${usr}/lib/libsluice.so ${usr}/lib/libsluice-open-mpi.so ${usr}/lib/libfabric/*.so)
file(GLOB modules ${usr}/lib/sluice/*.so)
set(scratch ${CPACK_TOPLEVEL_DIRECTORY}/shlibdeps)
file(WRITE ${scratch}/debian/control "")
file(MAKE_DIRECTORY ${CPACK_TEMPORARY_DIRECTORY}/DEBIAN)
execute_process(COMMAND dpkg-shlibdeps -O --warnings=0 -dDepends ${always} -dRecommends ${modules}
                WORKING_DIRECTORY ${scratch} OUTPUT_VARIABLE found COMMAND_ERROR_IS_FATAL ANY)
file(REMOVE_RECURSE ${CPACK_TEMPORARY_DIRECTORY}/DEBIAN)
string(REGEX MATCH "shlibs:Depends=([^\n]*)" _ "${found}")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "${CMAKE_MATCH_1}")
if(found MATCHES "shlibs:Recommends=([^\n]+)")
  string(PREPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS "${CMAKE_MATCH_1}, ")
endif()
