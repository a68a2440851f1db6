rules:
  idiomatic:
    # Packages are under hopgate., and folders are one for each gate.
    directory-package-mismatch: { level: ignore }
  imports:
    # The service supplies data.settings.
    unresolved-import: { except-imports: [data.settings] }
    unresolved-reference: { except-paths: [data.settings.*, data.settings] }
