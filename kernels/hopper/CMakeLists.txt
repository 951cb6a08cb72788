target_sources(kg_kernels PRIVATE cost.c emit.c shape.c solver.c)
foreach(template consumer hopper operand producer ring store)
  kg_embed(kg_kernels kg_template_hopper_${template} templates/${template}.hip)
endforeach()
