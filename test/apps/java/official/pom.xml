<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>test.lab</groupId>
    <artifactId>electors</artifactId>
    <version>1</version>
  </parent>
  <artifactId>official</artifactId>

  <dependencies>
    <dependency>
      <groupId>io.kubernetes</groupId>
      <artifactId>client-java-extended</artifactId>
      <version>27.0.1</version>
    </dependency>
  </dependencies>
</project>
