# Bundles viewer/ and embeds it. The bundler and d3 are installed under the build directory.
option(NANOTRAIL_VIEWER "Build the browser's timeline, which needs Node.js and npm" ON)
if(NOT NANOTRAIL_VIEWER)
    return()
endif()
find_program(NPM npm)
if(NOT NPM)
    message(FATAL_ERROR "The viewer needs npm. Install it, or configure with -DNANOTRAIL_VIEWER=OFF.")
endif()

set(viewer_source ${PROJECT_SOURCE_DIR}/viewer)
set(viewer_build ${PROJECT_BINARY_DIR}/viewer)
set(viewer_manifests ${viewer_source}/package.json ${viewer_source}/package-lock.json)
file(MAKE_DIRECTORY ${viewer_build})
add_custom_command(OUTPUT ${viewer_build}/installed
    COMMAND ${CMAKE_COMMAND} -E copy ${viewer_manifests} .
    COMMAND ${NPM} ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund
            --loglevel=error
    COMMAND ${CMAKE_COMMAND} -E touch installed
    DEPENDS ${viewer_manifests} WORKING_DIRECTORY ${viewer_build}
    COMMENT "Installing the viewer's packages")

file(GLOB_RECURSE viewer_files CONFIGURE_DEPENDS ${viewer_source}/src/*)
set(viewer_bundles ${viewer_build}/main.js ${viewer_build}/main.css)
add_custom_command(OUTPUT ${viewer_bundles}
    COMMAND ${CMAKE_COMMAND} -E env NODE_PATH=${viewer_build}/node_modules
            node_modules/.bin/esbuild ${viewer_source}/src/main.ts ${viewer_source}/src/main.css
            --bundle --minify --target=es2022 --legal-comments=eof --log-level=warning --outdir=.
    DEPENDS ${viewer_files} ${viewer_build}/installed WORKING_DIRECTORY ${viewer_build}
    COMMENT "Bundling the viewer")

set_source_files_properties(src/web/page.c PROPERTIES OBJECT_DEPENDS "${viewer_bundles}"
                            COMPILE_DEFINITIONS NT_VIEWER_DIRECTORY="${viewer_build}")
