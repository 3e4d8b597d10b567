pkg_check_modules(ISAL REQUIRED IMPORTED_TARGET libisal)
sluice_layer(wire SOURCES address.cpp crc32c.cpp frame.cpp USES base LINKS PkgConfig::ISAL)
