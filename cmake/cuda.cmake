# The CUDA back end, where a compiler for it is found.

include(CheckCXXSymbolExists)
check_cxx_symbol_exists(_LIBCPP_VERSION version FEWSENSE_WITH_LIBCXX)
if(FEWSENSE_WITH_LIBCXX)
  message(STATUS "Building without CUDA, since nvcc's code cannot be mixed with libc++")
  return()
endif()

include(CheckLanguage)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 80-real 90)
endif()
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
endif()
if(NOT CMAKE_CUDA_COMPILER OR CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  message(STATUS "Building without CUDA, which needs nvcc 12 or later")
  return()
endif()
find_package(CUDAToolkit REQUIRED)

file(GLOB_RECURSE cuda_sources CONFIGURE_DEPENDS src/*.cu)
add_library(fewsense_cuda OBJECT ${cuda_sources})
target_link_libraries(fewsense_cuda PRIVATE fewsense_settings)
target_compile_definitions(fewsense_cuda PRIVATE FEWSENSE_CUDA_LIBRARIES="${CUDAToolkit_LIBRARY_DIR}")
target_compile_options(fewsense_cuda PRIVATE --expt-relaxed-constexpr --use_fast_math
                       # A const view's conversion to itself is indeed never called.
                       --diag-suppress=554)
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  # This CMake does not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set_target_properties(fewsense_cuda PROPERTIES CUDA_STANDARD 20)

set_source_files_properties(src/backend/backend.cpp PROPERTIES COMPILE_DEFINITIONS FEWSENSE_CUDA)
target_sources(fewsense_objects INTERFACE $<TARGET_OBJECTS:fewsense_cuda>)
target_link_libraries(fewsense_objects INTERFACE CUDA::cudart_static)
