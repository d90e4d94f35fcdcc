# Compiles src/ once, for the shared library, the Python extension and the tests alike.

# Compiles a target's sources one folder at a time, so that each large header is parsed once.
function(fewsense_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${FEWSENSE_UNITY} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${source}")
    get_filename_component(folder "${folder}" DIRECTORY)
    string(MAKE_C_IDENTIFIER "${folder}" group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
  endforeach()
endfunction()

file(GLOB_RECURSE plain_sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS src/*.simd.cpp)
file(GLOB blas_suppliers src/core/blas_*.cpp)
list(REMOVE_ITEM plain_sources ${simd_sources} ${blas_suppliers})

add_library(fewsense_plain OBJECT ${plain_sources})
target_link_libraries(fewsense_plain PRIVATE fewsense_settings)
fewsense_unite(fewsense_plain)
set_source_files_properties(src/c_api/fewsense.cpp PROPERTIES
                            COMPILE_DEFINITIONS FEWSENSE_VERSION="${PROJECT_VERSION}")

if(FEWSENSE_PYTHON)
  add_library(fewsense_portable_blas OBJECT src/core/blas_portable.cpp)
  target_link_libraries(fewsense_portable_blas PRIVATE fewsense_settings)
endif()

# The linker keeps the first copy of an inline function, so objects are listed from the least
# demanding instruction set to the most.
add_library(fewsense_objects INTERFACE)
target_link_libraries(fewsense_objects INTERFACE fewsense_settings)
target_sources(fewsense_objects INTERFACE $<TARGET_OBJECTS:fewsense_plain>)

set(FEWSENSE_SIMD_FLAGS "" CACHE STRING "A list of further flags for the *.simd.cpp files")
function(fewsense_add_instruction_set name)
  add_library(fewsense_${name} OBJECT ${simd_sources})
  target_link_libraries(fewsense_${name} PRIVATE fewsense_settings)
  target_compile_options(fewsense_${name} PRIVATE ${ARGN}
    ${FEWSENSE_SIMD_FLAGS}
    # GCC 12 warns wrongly about its own intrinsics.
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
  fewsense_unite(fewsense_${name})
  target_sources(fewsense_objects INTERFACE $<TARGET_OBJECTS:fewsense_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  fewsense_add_instruction_set(baseline -mno-avx)
  fewsense_add_instruction_set(avx2 -mavx2 -mfma -mno-avx512f -ffp-contract=fast)
  fewsense_add_instruction_set(avx512 -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl -mfma
                               -ffp-contract=fast)
else()
  fewsense_add_instruction_set(baseline)
endif()
