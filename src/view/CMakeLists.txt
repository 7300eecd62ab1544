ductile_folder(view ductile_eventlog)
