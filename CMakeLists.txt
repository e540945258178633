# Sources, tests and programs are found by glob. What needs more lives in cmake/parts/.
cmake_minimum_required(VERSION 3.22)
project(nanotrail VERSION 0.1.0 LANGUAGES C DESCRIPTION "Whole-system tracer for Linux")

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/product.cmake)
include(cmake/programs.cmake)

file(GLOB parts CONFIGURE_DEPENDS cmake/parts/*.cmake)
foreach(part IN LISTS parts)
    include(${part})
endforeach()

include(cmake/install.cmake)
