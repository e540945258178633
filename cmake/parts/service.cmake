# The systemd unit. It is installed, and never enabled.
configure_file(packaging/nanotrail.service.in nanotrail.service @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/nanotrail.service DESTINATION lib/systemd/system)
