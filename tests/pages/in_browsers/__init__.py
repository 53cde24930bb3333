"""The pages in Chromium and in Firefox. As a package, these tests share one of each."""
