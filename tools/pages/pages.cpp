#include "sluice/tools/pages/pages.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

namespace sluice {
namespace {

using boost::replace_all_copy;

constexpr PageFile kMonitorFiles[] = {
#include <monitor_page.inc>
};
constexpr PageFile kStandaloneFiles[] = {
#include <standalone_pages.inc>
};

std::string embedded(const std::string& name) {
  const auto* own = std::ranges::find(kStandaloneFiles, "/" + name, &PageFile::path);
  return std::string(
      (own != std::end(kStandaloneFiles) ? own : std::ranges::find(kMonitorFiles, "/" + name, &PageFile::path))
          ->content);
}

std::string as_html(const std::string& text) {
  return replace_all_copy(replace_all_copy(text, "&", "&amp;"), "<", "&lt;");
}

}  // namespace

std::span<const PageFile> monitor_page_files() {
  return kMonitorFiles;
}

std::string standalone_page(const StandalonePage& page) {
  std::string html = fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{0}</title>
<style>{1}</style>
<h1>{0}</h1>
)",
                                 as_html(page.title), embedded("page.css"));
  for (const std::string& paragraph : page.paragraphs) html += "<p>" + as_html(paragraph) + "</p>\n";
  if (!page.warning.empty()) html += "<p class=\"warning\">Warning: " + as_html(page.warning) + ".</p>\n";
  html += "<main></main>\n<script>const data = " + replace_all_copy(page.data, "<", "\\u003c") + ";</script>\n";
  // The scripts are joined into one module, so there is nothing left for them to import.
  std::string module = embedded("dom.js") + embedded("format.js") + embedded("page.js");
  for (const std::string& script : page.scripts)
    module += replace_all_copy(embedded(script), "\nimport ", "\n// import ");
  return html + fmt::format("<script>{}</script>\n<script type=\"module\">{}</script>\n</html>\n",
                            embedded("chart.min.js"), module);
}

}  // namespace sluice
