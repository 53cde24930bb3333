"""Sphinx's settings. pages.py gathers the files that it reads."""

project = html_title = "minirc"
extensions = ["myst_nb"]
root_doc = "README"
exclude_patterns = ["extra", "_doctrees"]
suppress_warnings = [
    "toc.not_included",  # a source file's page is reached by a link, and not from the sidebar
    "misc.highlighting_failure",  # a block of CSV, say, is shown without colours
]
smartquotes = False  # or --flag would get a dash
add_module_names = False
toc_object_entries_show_parents = "hide"

nb_execution_mode = "off"  # the notebooks hold their outputs
nb_code_prompt_show, nb_code_prompt_hide = "Output, once you have predicted it", "Output"
myst_enable_extensions = ["dollarmath"]
myst_dmath_double_inline = True
myst_heading_anchors = 6

# One file of the site, which draws its own letters. Its menu would load more from another host.
mathjax_path = "mathjax/tex-svg-full.js"
mathjax3_config = {"options": {"enableMenu": False}}

html_theme = "sphinx_book_theme"
html_theme_options = {
    "use_download_button": False,
    "use_fullscreen_button": False,
    "footer_content_items": [],
    "navbar_persistent": [],  # the sidebar has the search field
    "enable_search_shortcuts": False,  # or a / in an editor would leave it
    "search_bar_text": "Search the course",
}
html_context = {"default_mode": "auto"}  # dark where the system is
html_static_path = ["static"]
html_css_files = ["site.css", "coding.css"]
html_js_files = [("site.js", {"defer": "defer"})]
html_favicon = "static/icon.svg"
html_copy_source = False
html_use_index = html_domain_indices = False
