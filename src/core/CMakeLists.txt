ductile_folder(core ductile_model)
