include(CKTesting)

add_subdirectory(Embedding)
add_subdirectory(Fuzz)
add_subdirectory(Library)
add_subdirectory(Runtime)
add_subdirectory(Reference)
add_subdirectory(Runner)
add_subdirectory(Hardware)

find_program(CK_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_custom_target(check-ck-lit
  COMMAND ${CK_LIT} --succinct --verbose ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS ck-iree ck-lsp-server ck-opt ckplugin ck-translate
  USES_TERMINAL)
