add_executable(million main.cpp model_agent.cpp model_coordinator.cpp network.cpp)
target_link_libraries(million PRIVATE ductile_daemon)
set_target_properties(million PROPERTIES
    UNITY_BUILD ${DUCTILE_UNITY_BUILD} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_test(NAME modelled_pool COMMAND million 600 4 30)
