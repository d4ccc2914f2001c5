# A real region, mostly sea, from six zipped one-degree tiles as they were published.
# docs/data.md says where to get the data, and whose it is.
name: Auckland
store: ../out/auckland
dem: ../data/auckland/dem/*.zip
inventory: ../data/auckland/landslides.csv
