target_sources(kg_kernels PRIVATE ../layout.c ../layout_swizzle.c arch.c device.c solvers.c)
foreach(template device numbers)
  kg_embed(kg_kernels kg_template_gpu_${template} templates/${template}.hip)
endforeach()
