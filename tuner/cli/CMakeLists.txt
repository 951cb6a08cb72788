add_library(kg_describe STATIC describe.c)
target_link_libraries(kg_describe PUBLIC kg_core)

add_executable(kgen-tune
  devices.c emit.c main.c prepare.c problems.c progress.c report.c report_plots.c results.c run.c
  schedule.c status.c)
target_link_libraries(kgen-tune PRIVATE kg_describe kg_workload kg_tuner kg_kernels kg_db
                      Threads::Threads)
kg_embed(kgen-tune kg_report_style report.css)
install(TARGETS kgen-tune)
