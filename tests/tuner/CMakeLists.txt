kg_test(rig SOURCES test_rig.c naive.c LIBRARIES kg_rig)
kg_test(search SOURCES test_search.c LIBRARIES kg_tuner)

add_library(kg_tuner_fixture OBJECT fixture.c toy.c)
target_link_libraries(kg_tuner_fixture PUBLIC kg_tuner kg_test_support)
target_link_options(kg_tuner_fixture INTERFACE LINKER:--wrap=kg_solver_at)
kg_test(answer SOURCES test_answer.c LIBRARIES kg_tuner_fixture)
kg_test(tune SOURCES test_tune.c LIBRARIES kg_tuner_fixture)
