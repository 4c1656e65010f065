require: [secrets]
block: [deploy.production]
protect: [.github/**]
unwaivable: [secrets]
min_version: "0.2"
