target_sources(kg_kernels PRIVATE
  ../layout.c ../layout_swizzle.c arch.c cost.c device.c emit.c epilogue.c fetch.c helpers.c
  intrinsic.c propose.c shape.c solvers.c tile_layouts.c tiled.c)
foreach(template cursor device epilogue matrix numbers operand pipeline place reduce repack tiled
                 transfer)
  kg_embed(kg_kernels kg_template_gpu_${template} templates/${template}.hip)
endforeach()
