# A country: up to 64 workers from none, and a daily update from new Sentinel-1 pairs.
secrets: [lsm-bucket]

scheduler:
  resources:
    requests: {cpu: 2, memory: 4Gi}
    limits: {memory: 8Gi}

worker:
  resources:
    limits: {cpu: 4, memory: 12Gi}
  scratch: 20Gi

autoscaling:
  enabled: true
  maxReplicas: 64

job:
  resources:
    requests: {cpu: 2, memory: 8Gi}
    limits: {memory: 16Gi}

studies:
  national:
    run: true
    schedule: "0 3 * * *"
    prepare:
      image: lsm-cloud-hyp3
      command: [python, /opt/hyp3_pairs.py, s3://landslides/pairs/ascending, "064_136231_IW2"]
      secrets: [lsm-earthdata]
    config: |
      store: s3://landslides/national
      dem: s3://landslides/inputs/dem/*.tif
      inventory: s3://landslides/inputs/landslides.gpkg
      layers:
        lithology: {path: s3://landslides/inputs/geology.gpkg, kind: categorical, field: unit}
        distance_to_faults: {path: s3://landslides/inputs/faults.gpkg, kind: distance}
      regions: {path: s3://landslides/inputs/provinces.gpkg, field: name}
      insar:
        tracks:
          ascending: {path: s3://landslides/pairs/ascending, format: hyp3}
