ductile_folder(batch ductile_model)
# The back ends use the same private names for the same steps.
set_target_properties(ductile_batch PROPERTIES UNITY_BUILD OFF)
