# Fine-tunes on four GPUs: kubectl create -f train.yaml
# Change the images, the buckets and the node labels, which here are those of EKS.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  generateName: vad-train-
spec:
  entrypoint: python /app/jobs/train.py s3://cctv-results/site-a --recipe vit-b16 --labels s3://cctv-archive/labels.csv --gpus 4
  backoffLimit: 2 # It resumes from its last checkpoint in the store.
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 300
  submitterPodTemplate: # It follows the job to its end, and the job fails if it is lost too often.
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        karpenter.sh/do-not-disrupt: "true"
    spec:
      restartPolicy: Never
      nodeSelector:
        eks.amazonaws.com/capacityType: ON_DEMAND
      containers:
        - name: ray-job-submitter # KubeRay gives it its command and the token.
          image: registry.example.com/vad:0.1.0-cpu
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: 500m, memory: 1Gi}
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        metadata:
          annotations:
            cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
            karpenter.sh/do-not-disrupt: "true"
        spec:
          serviceAccountName: vad
          nodeSelector:
            eks.amazonaws.com/capacityType: ON_DEMAND
          containers:
            - name: ray-head
              image: registry.example.com/vad:0.1.0-cpu
              resources:
                requests: {cpu: "2", memory: 8Gi}
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      # Training holds all its GPUs from start to end, so this group does not scale.
      - groupName: train
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            serviceAccountName: vad
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: registry.example.com/vad:0.1.0-cuda
                resources:
                  requests: {cpu: "7", memory: 24Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "7", memory: 24Gi, nvidia.com/gpu: "1"}
