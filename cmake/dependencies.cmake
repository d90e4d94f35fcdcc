# The header-only libraries. pip's build gets them from Python packages, any other from the system.

set(hints)
if(FEWSENSE_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import sys; print(';'.join(filter(None, sys.path)), end='')"
    OUTPUT_VARIABLE python_path)
  find_package(nanobind CONFIG REQUIRED HINTS ${python_path})
  if(SKBUILD)
    set(hints ${python_path})
  endif()
endif()

find_path(FEWSENSE_EIGEN Eigen/Core HINTS ${hints}
          PATH_SUFFIXES cmeel.prefix/include/eigen3 eigen3 REQUIRED)
find_path(FEWSENSE_JSON nlohmann/json.hpp HINTS ${hints} PATH_SUFFIXES nlohmann_json/include REQUIRED)
find_path(FEWSENSE_XSIMD xsimd/xsimd.hpp HINTS ${hints} PATH_SUFFIXES pythran REQUIRED)
find_package(Threads REQUIRED)

add_library(fewsense_settings INTERFACE)
target_include_directories(fewsense_settings INTERFACE include src)
target_include_directories(fewsense_settings SYSTEM INTERFACE
                           ${FEWSENSE_EIGEN} ${FEWSENSE_JSON} ${FEWSENSE_XSIMD})
target_link_libraries(fewsense_settings INTERFACE Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(fewsense_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-fno-math-errno>"
  "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fno-semantic-interposition;-Wno-psabi>")
