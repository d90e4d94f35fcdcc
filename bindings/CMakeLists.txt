file(GLOB binding_sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS NOSTRIP ${binding_sources})
target_compile_definitions(_core PRIVATE FEWSENSE_VERSION="${PROJECT_VERSION}")
fewsense_unite(_core)
if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  target_link_options(_core PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
endif()

if(SKBUILD)
  target_link_libraries(_core PRIVATE fewsense fewsense_settings)
  set_target_properties(_core PROPERTIES
                        INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/lib")
  install(TARGETS _core LIBRARY DESTINATION fewsense)
  nanobind_add_stub(core_stub INSTALL_TIME MODULE _core PYTHON_PATH fewsense OUTPUT fewsense/_core.pyi)
else()
  target_link_libraries(_core PRIVATE fewsense_objects fewsense_portable_blas)
  # Beside the sources, so that PYTHONPATH=python runs the working tree.
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/fewsense)
  nanobind_add_stub(core_stub MODULE _core DEPENDS _core
                    PYTHON_PATH ${PROJECT_SOURCE_DIR}/python/fewsense
                    OUTPUT ${PROJECT_SOURCE_DIR}/python/fewsense/_core.pyi)
endif()
