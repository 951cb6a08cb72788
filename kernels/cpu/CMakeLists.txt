target_sources(kg_kernels PRIVATE isa.c solvers.c)
foreach(name activation elements vector)
  kg_embed(kg_kernels kg_template_cpu_${name} templates/${name}.h)
endforeach()
