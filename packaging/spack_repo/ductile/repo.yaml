repo:
  namespace: ductile
  api: v2.0
