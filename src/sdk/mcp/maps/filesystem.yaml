# For @modelcontextprotocol/server-filesystem.
version: 1
tools:
  read_file: { resources: { path: fs:read } }
  read_text_file: { resources: { path: fs:read } }
  read_media_file: { resources: { path: fs:read } }
  read_multiple_files: { resources: { paths: fs:read } }
  get_file_info: { resources: { path: { scope: fs:read, as: entry } } }
  list_directory: { resources: { path: { scope: fs:read, as: entry } } }

  # These look at what is in a directory, and so at where its links lead.
  list_directory_with_sizes: { resources: { path: fs:read } }
  directory_tree: { resources: { path: fs:read } }
  search_files: { resources: { path: fs:read } }

  write_file: { resources: { path: fs:write }, omit: [content] }
  create_directory: { resources: { path: { scope: fs:write, as: entry } } }
  # It answers with a diff, which shows the file.
  edit_file: { resources: { path: [fs:read, fs:write] }, omit: [edits] }
  # What is moved can be read at its destination.
  move_file: { resources: { source: [fs:read, fs:write], destination: fs:write } }

  # It names the server's directories, which may be more than the task's.
  list_allowed_directories: { scope: files.list_roots }
