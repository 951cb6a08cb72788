add_library(kg_sim_harness STATIC harness.c)
target_link_libraries(kg_sim_harness PUBLIC kg_sim kg_test_support)
target_compile_options(kg_sim_harness INTERFACE -Wno-unused-parameter)
add_dependencies(kg_sim_harness simulator)
foreach(template body)
  kg_embed(kg_sim_harness sim_template_${template} templates/${template}.hip)
endforeach()

kg_test(sim_faults SOURCES test_faults.c LIBRARIES kg_sim_harness SIMULATE gfx942 gfx1100 sm_80)
