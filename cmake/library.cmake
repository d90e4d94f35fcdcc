# The shared library and its CMake package.

add_library(fewsense SHARED)
add_library(fewsense::fewsense ALIAS fewsense)
if(SKBUILD)
  # Inside the Python package, and with no version in its name, as a wheel cannot hold links.
  set(CMAKE_INSTALL_LIBDIR fewsense/lib)
  set(CMAKE_INSTALL_INCLUDEDIR fewsense/include)
  target_link_libraries(fewsense PRIVATE fewsense_objects fewsense_portable_blas)
else()
  # Left to itself, FindLAPACK may settle for the reference BLAS, which is ten times slower.
  if(NOT BLA_VENDOR)
    set(BLA_VENDOR OpenBLAS)
  endif()
  find_package(LAPACK REQUIRED)
  add_library(fewsense_linked_blas OBJECT src/core/blas_linked.cpp)
  target_link_libraries(fewsense_linked_blas PRIVATE fewsense_settings PUBLIC LAPACK::LAPACK)
  target_link_libraries(fewsense PRIVATE fewsense_objects fewsense_linked_blas)
  set_target_properties(fewsense PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

target_include_directories(fewsense INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(fewsense INTERFACE cxx_std_20)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(fewsense PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fewsense)
write_basic_package_version_file(fewsenseConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS fewsense EXPORT fewsense COMPONENT library)
install(DIRECTORY include/ TYPE INCLUDE COMPONENT library)
install(EXPORT fewsense NAMESPACE fewsense:: FILE fewsenseConfig.cmake
        DESTINATION ${package_folder} COMPONENT library)
install(FILES ${PROJECT_BINARY_DIR}/fewsenseConfigVersion.cmake
        DESTINATION ${package_folder} COMPONENT library)
