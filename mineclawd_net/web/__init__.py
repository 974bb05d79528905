"""Reading the web for the model: pages, search results and Modrinth projects."""
