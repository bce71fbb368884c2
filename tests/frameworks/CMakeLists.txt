# Only `ctest --build-config frameworks` runs this, as `make test-frameworks` does after it has made the environment.
add_test(NAME frameworks CONFIGURATIONS frameworks
         COMMAND ${PROJECT_SOURCE_DIR}/.venv/frameworks/bin/python3 -m pytest -q -rs --tb=short -p no:cacheprovider
                 ${CMAKE_CURRENT_SOURCE_DIR} --junitxml=${PROJECT_BINARY_DIR}/pytest/frameworks.xml)
set_tests_properties(frameworks PROPERTIES ENVIRONMENT TILEMM_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 900)
